"""The attributes of a function's context that a case for the probe may set."""

POLICY = "tpf.idempotency.policy"
KEY = "tpf.idempotency.key"
MODE = "tpf.function.invocation.mode"
PROTOCOL = "tpf.transport.protocol"
