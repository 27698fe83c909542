"""An ordinary Flower app that carries fedsurv studies between a coordinator and its sites."""
