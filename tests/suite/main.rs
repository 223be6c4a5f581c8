//! Tests of the library and the command as users meet them. One executable, since each costs a link.

mod driver;
mod input;
mod lidar;
mod slam;
mod support;
mod template;
mod tracking;
