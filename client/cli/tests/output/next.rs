use insta::assert_snapshot;

use crate::offline;

#[test]
fn prints_one_rfc_3339_time_a_line() {
    assert_snapshot!(offline("next '@every 90s' --after 2027-01-15T08:00:00Z"), @r"
    2027-01-15T08:01:30Z
    2027-01-15T08:03:00Z
    2027-01-15T08:04:30Z
    2027-01-15T08:06:00Z
    2027-01-15T08:07:30Z
    [exit status: 0]
    ");
    assert_snapshot!(offline("next '@daily' --after 2027-01-15 -n 2 --json"), @r#"
    {"times":["2027-01-16T00:00:00Z","2027-01-17T00:00:00Z"]}
    [exit status: 0]
    "#);
}

#[test]
fn times_are_read_and_shown_in_the_schedules_zone() {
    let line = "next '30 2 * * *' --tz Europe/Berlin --after ' 2027-03-27 02:15 ' -n 3";
    assert_snapshot!(offline(line), @r"
    2027-03-27T02:30:00+01:00
    2027-03-28T03:00:00+02:00
    2027-03-29T02:30:00+02:00
    [exit status: 0]
    ");
}

#[test]
fn starts_from_now_by_default() {
    let before = jiff::Timestamp::now();
    let first: jiff::Timestamp = offline("next @hourly").lines().next().unwrap().parse().unwrap();
    assert!(
        before < first && first <= jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)
    );
}

#[test]
fn wrong_input_names_the_cause() {
    for (line, cause) in [
        ("next '61 * * * *'", "minute"),
        ("next @daily --tz Mars/Olympus", "Mars/Olympus"),
        ("next @daily --after tomorrow", "--after \"tomorrow\" is not a time"),
        ("next @daily --tz Europe/Berlin --after '2027-10-31 02:30'", "skip or repeat"),
    ] {
        let shown = offline(line);
        assert!(shown.contains(cause) && shown.ends_with("[exit status: 125]"), "{shown}");
    }
}
