//! Connections from the SDK and the CLI to coordinators.
