//! What a release has stored must open in every later one. The fixtures are never rewritten.

use serde_json::{Value, json};

use super::stage::{Stage, time};
use crate::rules::{Record, Run, Step, UnreadableRecord};

const RECORDS: &str = include_str!("format-1/records.jsonl");
const HISTORY: &str = include_str!("format-1/history.jsonl");
const RESTORE: &str = include_str!("format-1/restore.json");
const STEP: &str = include_str!("format-1/step.json");

fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn stage_with(record: &str, now: &str) -> Stage {
    let mut stage = Stage::default();
    stage.record = Record::decode(record).unwrap();
    stage.perform(&format!("at {now}"));
    stage
}

#[test]
fn stored_records_and_history_open_whole() {
    for line in RECORDS.lines() {
        assert_eq!(value(&Record::decode(line).unwrap().encode()), value(line));
    }
    for line in HISTORY.lines() {
        assert_eq!(value(&Run::decode(line).unwrap().encode()), value(line));
    }
    let step = Step::new(time("12:00:00"), time("11:00:00"), -3_600_000_000, None);
    assert_eq!(serde_json::from_str::<Step>(STEP).unwrap(), step);
}

#[test]
fn stored_records_mean_what_they_meant() {
    let [shared, job, doubted] = RECORDS.lines().collect::<Vec<_>>().try_into().unwrap();

    let mut stage = stage_with(shared, "12:00:01");
    assert_eq!(stage.perform("show"), "held by a d, 2 waiting, paused, reopens 12:01:00");

    let mut stage = stage_with(job, "15:00:02");
    stage.now.last_loss = Some(time("15:00:00"));
    stage.perform("after 28s");
    stage.perform("job cron='0 * * * *' tz=Asia/Tokyo");
    assert_eq!(stage.perform("show"), "free, next 16:00:00");
    assert_eq!(stage.perform("tick c"), "granted 15:00:00 attempt 2");

    let mut stage = stage_with(doubted, "13:10:00");
    assert_eq!(stage.perform("show"), "free, paused, next 14:00:00, 1 missed");
}

#[test]
fn a_lease_that_an_earlier_release_granted_is_restored() {
    let mut stage = Stage::default();
    stage.perform("acquire a time=12:00:00");
    stage.perform("flush");
    let heartbeat = format!("heartbeat a restore='{}'", RESTORE.trim());
    assert_eq!(stage.perform(&heartbeat), "renewed for 15s");
    assert_eq!(stage.perform("release a succeeded"), "released");
    assert_eq!(stage.perform("show"), "free, reopens 12:01:00, next 13:00:00");
    assert_eq!(stage.perform("history"), "web-1 Succeeded 12:00:00");
}

/// Adds a field to every object, and returns how many there are.
fn add_newer_fields(value: &mut Value) -> usize {
    match value {
        Value::Array(items) => items.iter_mut().map(add_newer_fields).sum(),
        Value::Object(fields) => {
            let inner: usize = fields.values_mut().map(add_newer_fields).sum();
            fields.insert("newer".into(), json!({"id": [9_007_199_254_740_993_u64]}));
            inner + 1
        }
        _ => 0,
    }
}

#[test]
fn fields_from_a_newer_release_survive_a_rewrite() {
    for (line, now) in RECORDS.lines().zip(["12:00:01", "15:00:02", "13:10:00"]) {
        let mut record = value(line);
        let objects = add_newer_fields(&mut record);
        let mut stage = stage_with(&record.to_string(), now);
        stage.perform("pause reason=rewritten");
        let rewritten = stage.record.encode();
        assert!(rewritten.contains("rewritten"));
        assert_eq!(rewritten.matches(r#""newer":{"id":[9007199254740993]}"#).count(), objects);
    }
}

#[test]
fn a_newer_format_or_a_damaged_record_is_refused_and_not_taken_for_a_free_lock() {
    let newer = r#"{"format":2,"leases":"elsewhere"}"#;
    assert_eq!(Record::decode(newer), Err(UnreadableRecord::Newer(2)));
    for damaged in ["", "{}", "null", &RECORDS[..100]] {
        assert!(matches!(Record::decode(damaged), Err(UnreadableRecord::Damaged(_))), "{damaged}");
    }
}
