//! The Soloist lock coordinator.

mod key;
pub mod store;
mod time;
