//! The harness itself: a fault that does not happen would make every test of it pass.

#![cfg(test)]

mod process;
mod proxy;
