import pytest

from tests.sim import at

BANK = "cl=sa;cl=su;cl=2027/01/25;cl=2027/02/11;op=2027/01/30;"
CONDITION = "ty=rc;unit=e,,,;{ty=evwj;evwid=1;}"
JOB = 'ty=j;te="true";'


def days(result, how_many=3):
    return " ".join(start[:8] for start in result.starts(how_many))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("sd=en;cy=(1,d);", "27-01-01 27-01-04 27-01-05"),
        ("sd=2020/01/*01;cy=(1,d);", "27-01-01 27-01-04 27-01-05"),
        ("sd=2027/01/02;cy=(3,d);sh=no;", "27-01-02 27-01-05 27-01-08"),
        ("sd=2027/01/11;cy=(2,w);", "27-01-11 27-02-08 27-02-22"),
        ("sd=we;cy=(1,w);", "27-01-06 27-01-13 27-01-20"),
        ("sd=2027/02/03;", "27-02-03"),
        ("sd=25;cy=(1,m);", "27-02-25 27-03-25 27-05-25"),
        ("sd=25;cy=(1,m);sh=af;", "27-01-26 27-02-25 27-03-25"),
        (
            "sd=25;cy=(1,m);sh=be;",
            "27-02-25 27-03-25 27-04-23",
        ),  # the 22nd is beyond the default of two days
        ("sd=25;cy=(1,m);sh=be;shd=3;", "27-01-22 27-02-25 27-03-25"),
        ("sd=25;cy=(1,m);sh=af;cftd=be,2;", "27-01-21 27-02-23 27-03-23"),
        ("sd=31;cy=(1,m);sh=no;", "27-01-31 27-03-31 27-05-31"),
        ("sd=2026/09/30;cy=(5,m);sh=no;", "27-07-30 27-12-30 28-05-30"),
        ("sd=02/29;cy=(1,y);sh=no;", "28-02-29 32-02-29 36-02-29"),
        ("sd=*b;cy=(1,m);", "27-01-30 27-02-26 27-03-31"),
        ("sd=*b-01;cy=(1,m);", "27-01-29 27-02-25 27-03-30"),
        ("sd=*03;cy=(1,m);", "27-01-05 27-02-03 27-03-03"),
        ("sd=@01;cy=(1,m);", "27-01-02 27-02-06 27-03-06"),
        ("sd=b-02;cy=(1,m);sh=no;", "27-01-29 27-02-26 27-03-29"),
        ("sd=tu:2;cy=(1,m);", "27-01-12 27-02-09 27-03-09"),
        ("sd=+fr:b;cy=(1,m);", "27-01-29 27-02-26 27-03-26"),
        ("sd=11/10;cy=(3,m);sh=no;", "27-02-10 27-05-10 27-08-10"),
        ("sd=2026/10/10;cy=(5,m);sh=no;", "27-03-10 27-08-10 28-01-10"),
        ("sd=2026/04/01;cy=2,y;sh=no;", "28-04-01 30-04-01 32-04-01"),
        ("sd=1,05;cy=1,(1,m);sd=2,06;cy=2,(1,m);ed=2027/01/31;", "27-01-05 27-01-06"),
        ("sd=0,ud;", ""),
    ],
)
def test_days(net, rule, expected):
    assert days(net(f"{rule}st=1,09:00;st=2,09:00;", BANK)) == expected


@pytest.mark.parametrize(
    ("group", "rule", "expected"),
    [
        ("sdd=21;", "sd=*01;", "27-01-21 27-02-22"),
        ("sdd=21;", "sd=+03;sh=no;", "27-01-23 27-02-23"),
        ("sdd=21;", "sd=+b;sh=no;", "27-01-20 27-02-20"),
        ("sdd=21;", "sd=03;sh=no;", "27-01-03 27-02-03"),
        ("sdd=21;", "sd=2027/03/*01;", "27-03-22 27-04-21"),
        ("sdd=21;md=ne;", "sd=2027/03/*01;", "27-02-22 27-03-22"),
    ],
)
def test_base_day(net, group, rule, expected):
    assert days(net(f"{rule}cy=(1,m);", BANK + group), 2) == expected


def test_a_late_start_goes_by_the_earlier_days_calendar(net):
    assert net("cy=(1,d);st=25:00;", BANK).starts(3) == [
        "27-01-01 01:00",
        "27-01-02 01:00",
        "27-01-05 01:00",
    ]
    assert net("cy=(1,d);st=+17:00;", BANK + "stt=08:00;").starts(3)[1:] == [
        "27-01-02 01:00",
        "27-01-05 01:00",
    ]


@pytest.mark.parametrize(
    ("group", "rule", "cause"),
    [
        ("", "sd=en;cy=(2,d);", "registration"),
        ("", "sd=en;cy=(1,w);", "registration"),
        ("", "sd=15;", "registration"),
        ("", "sd=15;cy=(2,m);", "registration"),
        ("", "sd=2027/01/*01;cy=(2,d);", "not known"),
        ("", "sd=2027/04/31;", "no such day"),
        ("", "sd=2027/01/09;", "never fires"),
        ("", "sd=15;cy=(1,m);cftd=db,2;", "calendar days"),
        ("", "sd=15;cy=(1,m);cftd=be,3,3;", "further than cftd"),
        ("", "cy=(1,d);ejn=other;", "ejn=other"),
        ("", "cy=(1,d);jc=/elsewhere;", "not in this file"),
        ("", "cy=(1,d);st=9;", "st=9 cannot be read"),
        ("cl=2027/02/30;", "cy=(1,d);", "not a date"),
        ("gty=p;", "cy=(1,d);", "planning group"),
        ("sdd=mo:1;", "sd=*01;cy=(1,m);", "base day"),
        ("sdd=21;", "sd=+15;cy=(1,m);", "base day"),
        ("sdd=21;", "sd=+mo:1;cy=(1,m);", "base day"),
        ("sdd=21;", "sd=2027/01/*b;cy=(3,m);", "base day"),
    ],
)
def test_a_rule_without_an_exact_match_is_left_off(net, group, rule, cause):
    result = net(rule, BANK + group)
    assert "schedule" not in result.root
    assert cause in next(line for line in result.report.splitlines() if "LEFT OFF" in line)


@pytest.mark.parametrize(
    ("rule", "remark"),
    [
        ("sd=31;cy=(1,m);sh=af;ed=2027/07/31;", "may be moved past it"),
        ("sd=30;cy=(1,m);", "no run in a month without day 30"),
        ("mp=y;", "take every slot"),
        ("cy=(1,d);ed=2026/01/01;", "no more starts"),
        ("cy=(1,d);", "registered for execution"),
        ("wc=un;wt=un;", "watched as soon as an engine serves it"),
    ],
)
def test_what_could_surprise_is_reported(net, rule, remark):
    assert remark in net(rule, BANK, c=CONDITION, a=JOB).report


def test_the_nearest_group_wins_and_dates_beat_weekdays(jp1):
    result = jp1(
        "unit=top,,,;{ty=g;cl=sa;cl=su;cl=2027/01/04;cl=2027/01/05;unit=shop,,,;{ty=g;op=sa;op=mo;op=2027/01/05;}"
        f"unit=n,,,;{{ty=n;jc=/top/shop;cy=(1,d);st=9:00;unit=a,,,;{{{JOB}}}}}}}"
    )
    assert days(result) == "27-01-01 27-01-02 27-01-05"


def test_jp1s_defaults_are_written_out(net):
    plain, given = net().root, net("ms=mlt;mp=y;ha=a;cy=(1,d);st=22:00;sy=M10;ey=26:00;").root
    assert (plain["overlap"], plain["defaults"]) == ("skip", {"shell": "bash -c"})
    assert given["max_running"] > 1 and given["hold_after_failure"]
    assert [given[key] for key in ("overlap", "start_deadline", "deadline")] == [
        "queue",
        "10m",
        "26:00",
    ]


@pytest.mark.parametrize(
    ("rule", "keys"),
    [
        ("", {}),
        ("de=y;sd=15;cy=(1,m);", {}),
        ("sd=*b;cy=(1,m);ln=1;", {"days": "last open", "if_closed": "skip"}),
        ("de=n;sd=fr;cy=(1,w);st=08:00;", {"days": "fri", "if_closed": "skip"}),
        ("sd=30;cy=(1,m);", {"days": 30, "if_closed": "skip", "if_short": "skip"}),
        ("sd=fr;cy=(1,w);st=23:00;", {"hold": True}),
        ("sd=25;cy=(1,m);sh=be;", {"hold": True}),
        ("sd=2027/01/05;cy=(2,w);", {"hold": True}),
        ("de=n;sd=0,ud;", {"hold": True}),
    ],
)
def test_a_nested_jobnet_runs_on_its_own_days_or_is_held(net, rule, keys):
    result = net("cy=(1,d);st=09:00;", BANK, inner=f"ty=n;{rule}unit=a,,,;{{{JOB}}}")
    assert {key: value for key, value in result.jobs["inner"].items() if key != "jobs"} == keys
    assert ("HELD" in result.report) == ("hold" in keys)


@pytest.mark.parametrize(("option", "runs"), [("ms=sch;", 1), ("ms=mlt;", 2)])
def test_the_schedule_option_decides_how_many_missed_times_run(net, sim, option, runs):
    rules = "sd=1,en;cy=1,(1,d);st=1,10:00;sd=2,en;cy=2,(1,d);st=2,19:00;"
    result = net(option + rules)
    sim.define("_settings", (result.folder / "_settings.toml").read_text())
    sim.define("net", result.file.read_text())
    sim.restart(at("2027-01-04 20:00"))
    sim.finish_all()
    assert len(sim.ran()) == runs


def test_equal_jobnets_are_told_apart(jp1):
    body = f'ty=n;cy=(1,d);unit=a,,,;{{{JOB}cm="NAME";}}'
    result = jp1("".join(f"unit={name},,,;{{{body.replace('NAME', name)}}}" for name in "xy"))
    assert [table.get("params") for table in result.jobnets.values()] == [
        None,
        {"IMPORTED_COPY": "2"},
    ]
    assert "/y: it does the same as x" in result.report


def test_a_start_condition_is_used_only_with_its_valid_range(net):
    unused = net("cy=(1,d);wc=3;", c=CONDITION, a=JOB)
    assert "start" not in unused.root and "no schedule rule uses" in unused.report
    daily = net("cy=(1,d);st=09:00;wc=3;wt=17:00;", c=f"cond=or;cgs=n;{CONDITION}", a=JOB)
    assert daily.root["start"] == {
        "when": "any",
        "count": 3,
        "period": "17:00",
        "events": {"e": {"wait_event": {"id": "1"}}},
    }
    assert (daily.root["overlap"], daily.starts(1)) == ("skip", ["27-01-01 09:00"])


def test_a_start_condition_whose_schedule_is_left_off_starts_nothing(net, sim):
    sim.define("net", net("cy=(2,d);wc=un;wt=60;", c=CONDITION, a=JOB).file.read_text())
    for key in list(sim.watching):
        sim.occur(key)
    sim.run_until(at("2027-01-05 09:00"))
    assert sim.history("net") and sim.ran() == []


@pytest.mark.parametrize(
    ("rules", "group", "deadline"),
    [
        ("cy=(1,d);st=22:00;ey=30:00;", "", "30:00"),
        ("cy=(1,d);st=01:00;ey=30:00;", "", "1740m"),
        ("cy=(1,d);st=01:00;ey=30:00;", "stt=08:00;", "30:00"),
        ("sd=1,1;cy=1,(1,m);ey=1,30:00;sd=2,9;cy=2,(1,m);st=2,09:00;ey=2,30:00;", "", None),
    ],
)
def test_a_deadline_over_a_day_after_the_start_does_not_come_a_day_early(
    net, rules, group, deadline
):
    result = net(rules, group)
    assert result.root.get("deadline") == deadline
    assert ("30:00 is not carried over" in result.report) == (deadline is None)
