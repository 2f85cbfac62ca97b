//! Plugwire as its users meet it: real CLIs, a real engine and real servers.

mod app;
mod bad_input;
mod postgres;
mod stack;
