//! Where records live. A store knows no lock rule: it swaps opaque text and tells the time.

mod contract;

pub use self::contract::{
    Batch, BatchReply, Store, StoreError, StoreOptions, Stored, Swap, SwapResult, Version, Write,
};
pub use crate::{key::Key, time::Time};
