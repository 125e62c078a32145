//! The `#[soloist::job]` attribute.
