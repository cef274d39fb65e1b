"""The routes through which a browser signs in and out."""

from fastapi import APIRouter, HTTPException, Request
from starlette.concurrency import run_in_threadpool

from faultwright.records.admin import SignIn, SignInRequest
from faultwright.service.sign_ins import CODE, SIGN_IN, SignIns
from faultwright_api.auth import Secret, Who, authorize, identity, is_admin_token, unauthorized

router = APIRouter(prefix="/sign-ins", tags=["sign-in"])


@router.post("", status_code=201)
async def sign_in(request: Request, secret: Secret, body: SignInRequest | None = None) -> SignIn:
    """Exchange a token, or a code, for a secret that lasts 14 days. It has at most an operator's role."""
    sign_ins: SignIns = request.app.state.sign_ins
    if secret.startswith((CODE, SIGN_IN)) and not is_admin_token(request, secret):
        if secret.startswith(SIGN_IN) or (body and body.once):
            raise HTTPException(403, "a sign-in cannot be made to last longer. This needs a token")
        if made := await run_in_threadpool(sign_ins.exchange, secret):
            return made
        raise unauthorized(
            "the address has been used, or has expired. `faultwright console` prints a new one"
        )
    authorize(request, who := await identity(request, secret), "viewer")
    return await run_in_threadpool(sign_ins.begin, who.name, once=bool(body and body.once))


@router.delete("/current", status_code=204)
def sign_out(request: Request, _: Who, secret: Secret) -> None:
    """End the sign-in that was sent. A token stays valid."""
    request.app.state.sign_ins.end(secret)
