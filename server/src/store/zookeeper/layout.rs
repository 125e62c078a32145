//! Which nodes there are, and what they hold. Stored data depends on all of it.
//!
//! ```text
//! clock                  written to read the time
//! locks/NN               a bucket, written with every removal from it
//! locks/NN/KEY           a line of JSON with the version, then the record
//! locks/NN/KEY/history   an entry a line, newest first
//! ```

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use zookeeper_client::Stat;

use crate::store::{Key, Stored, Time, Version, Write};

pub(super) const CLOCK: &str = "/clock";
pub(super) const LOCKS: &str = "/locks";

/// A list of children comes whole, and ZooKeeper's own tools refuse one over 1 MiB.
const BUCKETS: usize = 64;

/// Everything outside ASCII is escaped too, since paths refuse much of it, emoji included.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%').add(b' ');

pub(super) fn buckets() -> impl Iterator<Item = String> {
    (0..BUCKETS).map(bucket)
}

fn bucket(number: usize) -> String {
    format!("{LOCKS}/{number:02}")
}

pub(super) fn bucket_path(key: &Key) -> String {
    bucket(key.partition(BUCKETS))
}

pub(super) fn record_path(key: &Key) -> String {
    format!("{}/{}", bucket_path(key), utf8_percent_encode(key.as_str(), ESCAPED))
}

pub(super) fn history_path(key: &Key) -> String {
    record_path(key) + "/history"
}

pub(super) fn key(node_name: &str) -> Key {
    Key::from(&*percent_decode_str(node_name).decode_utf8_lossy())
}

#[derive(Default, Deserialize, Serialize)]
struct Header {
    version: i64,
    keep_until: Option<Time>,
}

pub(super) fn encode(write: &Write) -> Vec<u8> {
    let header = Header { version: write.version.0, keep_until: write.keep_until };
    let mut data = serde_json::to_vec(&header).unwrap_or_default();
    data.push(b'\n');
    data.extend_from_slice(write.record.as_bytes());
    data
}

/// A record's node, as it was read.
pub(super) struct Node {
    pub(super) stored: Stored,
    pub(super) keep_until: Option<Time>,
    /// ZooKeeper's count of writes, which starts again when a node is removed and created.
    pub(super) revision: i32,
    pub(super) has_history: bool,
}

impl Node {
    /// A node that was spoilt by hand is passed on whole, for the engine to refuse that lock alone.
    pub(super) fn decode(data: &[u8], stat: &Stat) -> Self {
        let text = String::from_utf8_lossy(data);
        let (header, record): (Header, &str) = text
            .split_once('\n')
            .and_then(|(header, record)| Some((serde_json::from_str(header).ok()?, record)))
            .unwrap_or_else(|| (Header::default(), &text));
        Self {
            stored: Stored::new(Version(header.version), record.into()),
            keep_until: header.keep_until,
            revision: stat.version,
            has_history: stat.num_children > 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_never_changes() {
        let name = Key::from("billing#a/b 任%");
        assert_eq!(history_path(&name), "/locks/59/billing#a%2Fb%20%E4%BB%BB%25/history");

        let mut write = Write::new(Version(-7), r#"{"format":1}"#.into());
        write.keep_until = Some(Time::from_micros(9));
        assert_eq!(encode(&write), b"{\"version\":-7,\"keep_until\":9}\n{\"format\":1}");
    }
}
