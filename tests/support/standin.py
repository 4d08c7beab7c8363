"""Handlers that misbehave on cue. Real runtimes import this too, so it needs only the standard library."""

import base64
import json
import os
import sys
import time
import urllib.request
from pathlib import Path


def bare(event, context):
    """Does what the event's keys say, and returns the event."""
    if "say" in event:
        print(event["say"], flush=True)
    time.sleep(event.get("sleep", 0))
    if "fail" in event:
        raise ValueError(event["fail"])
    if "exit" in event:
        sys.exit(event["exit"])
    if "size" in event:
        return "x" * event["size"]
    if "variable" in event:
        return os.environ.get(event["variable"])
    if "file" in event:
        return Path(event["file"]).read_text()
    if "fetch" in event:
        with urllib.request.urlopen(event["fetch"], timeout=5) as reply:
            return reply.read().decode()
    return event


def http(event, context):
    """`bare` behind a v2 gateway."""
    body = event.get("body", "{}")
    result = bare(json.loads(base64.b64decode(body) if event["isBase64Encoded"] else body), context)
    return {"statusCode": 200, "headers": {"Content-Type": "application/json"}, "body": json.dumps(result)}
