//! The conformance suite itself, and the example of a custom store.

#![cfg(test)]

mod broken;
mod example;
