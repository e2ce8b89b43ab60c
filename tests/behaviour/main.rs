//! What a retrying call does at run time.

mod aborts;
mod breaker;
mod breaker_calls;
mod classify;
mod config;
mod deadlines;
mod delays;
mod durations;
mod effects;
mod foreign_errors;
mod hooks;
mod kit;
mod layers;
mod leaks;
mod nested_effects;
mod nesting;
mod policy;
mod progress;
mod properties;
mod scenarios;
mod schedule;
mod stepper;
mod streams;
mod support;
mod timers;
mod values;
