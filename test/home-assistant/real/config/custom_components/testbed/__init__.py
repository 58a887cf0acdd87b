"""Stands in for onboarding and for a phone: it makes two tokens, and a notify service."""

import json
from datetime import timedelta
from pathlib import Path


async def make_token(hass, name: str, group: str) -> str:
    user = await hass.auth.async_create_user(name, group_ids=[group])
    refresh_token = await hass.auth.async_create_refresh_token(
        user,
        client_name=name,
        token_type="long_lived_access_token",
        access_token_expiration=timedelta(days=1),
    )
    return hass.auth.async_create_access_token(refresh_token)


async def async_setup(hass, config) -> bool:
    hass.services.async_register("notify", "mobile_app_phone", lambda call: None)
    file = Path(hass.config.path("tokens.json"))
    if not await hass.async_add_executor_job(file.exists):
        tokens = {
            "admin": await make_token(hass, "admin", "system-admin"),
            "user": await make_token(hass, "user", "system-users"),
        }
        await hass.async_add_executor_job(file.write_text, json.dumps(tokens))
    return True
