//! Workers on the real Lambda runtime and SDK, against moto, with faults and kills.

mod deployment;
mod example;
mod faults;
mod function;
mod proxy;
mod soak;
