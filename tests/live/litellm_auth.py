"""Has LiteLLM ask for a header beside the key, and note the headers of every request."""

import os

from fastapi import HTTPException, Request
from litellm.proxy._types import UserAPIKeyAuth


async def check(request: Request, api_key: str) -> UserAPIKeyAuth:
    with open("headers.log", "a") as log:
        print(dict(request.headers), file=log)
    if api_key != os.environ["KEY"] or request.headers.get("x-team-token") != os.environ["TEAM_TOKEN"]:
        raise HTTPException(status_code=401, detail="wrong key or team")
    return UserAPIKeyAuth(api_key=api_key)
