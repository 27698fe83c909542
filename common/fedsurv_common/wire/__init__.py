"""The messages of proto/fedsurv.proto and the encoding of arrays inside them."""

from fedsurv_common.wire import fedsurv_pb2

# protoc labels its classes with a top-level module name, under which pickle would not find them.
for _name in fedsurv_pb2.DESCRIPTOR.message_types_by_name:
    getattr(fedsurv_pb2, _name).__module__ = fedsurv_pb2.__name__
