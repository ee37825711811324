"""The samples with schedules, through the installed command."""


def test_month_end_sends_februarys_invoices(samples):
    rehearsal = samples.json("rehearse", samples.folder / "month_end.toml", "--date", "2027-02-26")
    assert rehearsal["units"]["invoice"]["status"] == "succeeded"
