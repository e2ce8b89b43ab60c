//! ureq, redis and tokio-postgres against real servers. Run it under scripts/with-services.

mod postgres;
mod redis;
mod support;
mod ureq;
