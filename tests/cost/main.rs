//! The cost model, and the planner that prints it.

mod model;
mod plan;
