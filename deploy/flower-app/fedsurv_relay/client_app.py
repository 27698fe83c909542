"""Passes each request to `fedsurv site serve`, which holds the data and the policy, and its reply back."""

import grpc
from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp

DEFAULT_SOCKET = "/run/fedsurv/site.sock"

app = ClientApp()


@app.query("identify")
def identify(message: Message, context: Context) -> Message:
    return _relay("Identify", message, context)


@app.query("respond")
def respond(message: Message, context: Context) -> Message:
    return _relay("Respond", message, context)


@app.query("respond_signed")
def respond_signed(message: Message, context: Context) -> Message:
    return _relay("RespondSigned", message, context)


def _relay(method: str, message: Message, context: Context) -> Message:
    socket = context.node_config.get("fedsurv-socket", DEFAULT_SOCKET)
    request = message.content["fedsurv"]["payload"]
    with grpc.insecure_channel(f"unix:{socket}", [("grpc.max_receive_message_length", -1)]) as channel:
        try:
            reply = channel.unary_unary(f"/fedsurv.Site/{method}")(request)
        except grpc.RpcError as error:
            away = error.code() == grpc.StatusCode.UNAVAILABLE
            return Message(Error(0, "fedsurv site away" if away else "fedsurv site failed"), reply_to=message)
    return Message(RecordDict({"fedsurv": ConfigRecord({"payload": reply})}), reply_to=message)
