"""The messages of proto/fedsurv.proto and the encoding of arrays inside them."""
