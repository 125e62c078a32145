//! Starts real coordinators and stores for the whole-system tests.
