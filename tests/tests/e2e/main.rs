//! Plugwire as its users meet it: real CLIs, a real engine and real servers.

mod adopt;
mod app;
mod bad_input;
mod build;
mod compose;
mod concurrency;
mod connections;
mod consent;
mod drift;
mod edges;
mod files;
mod gateway;
mod gitea;
mod images;
mod interruption;
mod isolation;
mod manual;
mod model;
mod needs;
mod postgres;
mod reports;
mod rows;
mod scene;
mod stack;
mod targets;
mod updates;
