"""Calls the function in tests/engines/jvm/plain."""

import json

from pytest_tpf.contract.messages import Origin


def invoked(target, *words):
    return target.invoke("\n".join(map(str, words)).encode(), 60)


def ask(target, *words):
    """What the method gives, or the exception that it throws."""
    answer = invoked(target, *words)
    if answer.origin is Origin.FUNCTION_ERROR:
        error = json.loads(answer.body)
        return f"{error['errorType']}: {error.get('errorMessage')}"
    assert answer.origin is Origin.APP, answer.cause
    return answer.body.decode()
