"""A Nagios plug-in on python-redfish: `fan_monitor.py HOST PORT USER PASSWORD CAFILE [--rollup]`.

It logs in as that library does by default, verifies the certificate, and checks each fan's health.
"""

import sys

import redfish

EXIT_CODES = {"OK": 0, "WARNING": 1, "CRITICAL": 2, "UNKNOWN": 3}


def check(client, rollup):
    for member in client.get("/redfish/v1/Chassis").dict["Members"]:
        chassis = client.get(member["@odata.id"]).dict
        if "Thermal" not in chassis:
            continue
        thermal = client.get(chassis["Thermal"]["@odata.id"])
        if thermal.status != 200:
            yield "UNKNOWN", f"the fans could not be read ({thermal.status})"
            continue
        for fan in thermal.dict["Fans"]:
            state = (fan["Status"].get("Health") or "OK").upper()
            yield state, "a fan" if rollup else f"{fan['Name']} turns at {fan.get('Reading')}"


def main(host, port, username, password, cafile, *flags):
    client = redfish.redfish_client(f"https://{host}:{port}", username, password, cafile=cafile, max_retry=0)
    client.login()
    lines = list(check(client, "--rollup" in flags))
    client.logout()
    worst = max((state for state, _ in lines), key=EXIT_CODES.get)
    print(f"FANS {worst} - {len(lines)} checked | fans={len(lines)}")
    print("\n".join(f"{text}: {state}" for state, text in lines))
    return EXIT_CODES[worst]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
