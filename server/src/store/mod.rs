//! Where records live. A store knows no lock rule: it swaps opaque text and tells the time.

mod contract;
mod open;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;

pub(crate) use self::open::describe;
pub use self::{
    contract::{
        Batch, BatchReply, Store, StoreError, StoreOptions, Stored, Swap, SwapResult, Version,
        Write,
    },
    open::open,
};
pub use crate::{key::Key, time::Time};
