use crate::{assert_fires, at, schedule};

const NEW_YORK: &str = "America/New_York";

#[test]
fn a_skipped_time_runs_once_right_after_the_gap() {
    for expression in ["30 2 * * *", "0 30 2 * * ?", "0 2 * * *", "*/15 2 * * *"] {
        let times = ["2027-03-13T12:00-05:00", "2027-03-14T03:00-04:00"];
        assert_fires(expression, NEW_YORK, &times);
        let next = schedule(expression, NEW_YORK).next_after(at(times[1])).unwrap();
        assert!(next >= at("2027-03-15T02:00-04:00"), "{expression} ran again at {next}");
    }
}

#[test]
fn a_repeated_time_runs_once_the_first_time() {
    for expression in ["30 1 * * *", "0 30 1 * * ?"] {
        let times = ["2027-11-07T00:00-04:00", "2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00"];
        assert_fires(expression, NEW_YORK, &times);

        let schedule = schedule(expression, NEW_YORK);
        assert_eq!(schedule.next_after(at("2027-11-07T01:10-05:00")), Some(at(times[2])));
        assert_eq!(schedule.latest_at(at("2027-11-07T01:30-05:00")), Some(at(times[1])));
    }
}

#[test]
fn every_minute_keeps_firing_through_both_changes() {
    for expression in ["* * * * *", "0 * * * * ?", "* 0-23 * * *", "@every 1m"] {
        let spring = ["2027-03-14T01:58-05:00", "2027-03-14T01:59-05:00", "2027-03-14T03:00-04:00"];
        let autumn = ["2027-11-07T01:58-04:00", "2027-11-07T01:59-04:00", "2027-11-07T01:00-05:00"];
        assert_fires(expression, NEW_YORK, &spring);
        assert_fires(expression, NEW_YORK, &autumn);

        let count =
            |after, through| schedule(expression, NEW_YORK).count_between(at(after), at(through));
        assert_eq!(count("2027-03-14T00:00-05:00", "2027-03-15T00:00-04:00"), 23 * 60);
        assert_eq!(count("2027-11-07T00:00-04:00", "2027-11-08T00:00-05:00"), 25 * 60);
    }
}

#[test]
fn an_hourly_job_makes_up_for_nothing() {
    let times = ["2027-03-14T01:30-05:00", "2027-03-14T03:30-04:00"];
    assert_fires("30 * * * *", NEW_YORK, &times);
}

#[test]
fn skipped_times_merge_with_one_at_the_end_of_the_gap() {
    let times = ["2027-03-14T00:00-05:00", "2027-03-14T03:00-04:00", "2027-03-14T03:30-04:00"];
    assert_fires("0,30 2,3 * * *", NEW_YORK, &times);
}

#[test]
fn a_stepped_hour_names_fixed_times() {
    let spring = ["2027-03-28T00:00+01:00", "2027-03-28T03:00+02:00", "2027-03-28T04:00+02:00"];
    let autumn = ["2027-10-31T00:00+02:00", "2027-10-31T02:00+02:00", "2027-10-31T04:00+01:00"];
    assert_fires("0 */2 * * *", "Europe/Berlin", &spring);
    assert_fires("0 */2 * * *", "Europe/Berlin", &autumn);
}

#[test]
fn a_gap_on_another_day_adds_nothing() {
    assert_fires("30 2 * * MON", NEW_YORK, &["2027-03-13T00:00-05:00", "2027-03-15T02:30-04:00"]);
}

#[test]
fn a_day_without_a_midnight_still_has_its_daily_run() {
    let times = ["2017-10-14T00:00-03:00", "2017-10-15T01:00-02:00", "2017-10-16T00:00-02:00"];
    assert_fires("@daily", "America/Sao_Paulo", &times);
}

#[test]
fn a_half_hour_gap_ends_on_the_half_hour() {
    let times = ["2027-10-03T00:00+10:30", "2027-10-03T02:30+11:00", "2027-10-04T02:15+11:00"];
    assert_fires("15 2 * * *", "Australia/Lord_Howe", &times);
}

#[test]
fn a_skipped_day_is_made_up_for_once() {
    let times = ["2011-12-29T17:00-10:00", "2011-12-31T00:00+14:00", "2011-12-31T09:00+14:00"];
    assert_fires("0 9,17 * * *", "Pacific/Apia", &times);
}
