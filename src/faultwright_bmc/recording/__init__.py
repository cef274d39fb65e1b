"""`faultwright record`: reads a live BMC into a mockup, with whatever identifies it replaced."""

from faultwright.vertical import Recording, RecordRequest


def record(request: RecordRequest) -> Recording:
    # Every command loads the vertical, and only this one needs the many regular expressions.
    from faultwright_bmc.recording.mockup import record_mockup

    return record_mockup(request)
