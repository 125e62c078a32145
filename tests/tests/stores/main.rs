//! Every test that needs a store server. `make test-quick` leaves this target out.

mod launchers;
