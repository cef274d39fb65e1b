"""An image is a version, but only of a run that got it."""

from faultwright_cli.output.history import series
from support.named_images import asked, digest, held
from support.nights import Made, Nights, spelt

SEVEN, EIGHT = (f"{build} ({digest(build)[:12]})" for build in "78")


def changes(found):
    return [(each.what, each.before, each.after) for each in found.changes]


def test_another_image_explains_an_onset_and_is_no_flakiness():
    nights = Nights(spelt("PPFF", image=[*map(held, "7788")]))
    found, [pair] = nights.series(), nights.compare().newly_failing
    assert changes(found.failing) == changes(pair) == [("image", SEVEN, EIGHT)]
    assert (found.flaky, pair.caveat) == (None, None)


def test_the_digest_says_whether_two_images_are_the_same():
    renamed = Nights(
        spelt("PF", image=[held("7"), held("7", build="rc", installed=False)], facts={})
    ).series()
    assert (renamed.flaky.unknown, changes(renamed.failing)) == ([], [])
    rebuilt = Nights(spelt("PF", image=[held("7"), held("8", build="7")])).series()
    assert (rebuilt.flaky, changes(rebuilt.failing)) == (None, [("image", SEVEN, f"7{EIGHT[1:]}")])


def test_only_a_rerun_with_another_image_ends_a_row_of_failures():
    def failing(builds):
        return Nights(spelt("FP", image=[*map(held, builds)], rerun=[False, True])).series().failing

    assert failing("78") is None
    assert Nights(spelt("FFFP", image=held("7"), rerun=[False] * 3 + [True])).series().failing.failures == 3


def test_a_run_that_never_got_its_image_is_not_put_down_to_it():
    nights = Nights(spelt("PI", image=[held("7"), asked("8").to_show()]))
    assert changes(nights.compare().newly_incomplete[0]) == [("image", SEVEN, None)]
    _, heading, got, missed = series.lines(nights.history())
    assert "IMAGE" in heading and SEVEN in got and "v7" in got
    assert "not tested" in missed and EIGHT not in missed


def test_a_fact_that_follows_the_images_of_one_suite_is_still_a_version():
    night = [Made(f"s{n}", image=held(build), facts={"firmware": build}) for n, build in enumerate("7878")]
    history = Nights([night]).history("s0")
    assert history.ignored_facts == []
    assert "VERSION" in [*series.lines(history)][1]
