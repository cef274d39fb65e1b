"""The routes of the output of rigs' commands."""

from fastapi import APIRouter

router = APIRouter(tags=["runs"])
