//! A room simulator.
