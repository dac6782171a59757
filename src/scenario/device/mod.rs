//! What cryptography costs on a device: its profile, and the bill for one connection.

mod bill;
mod energy;
mod profile;
mod read;
mod shipped;
mod write;

pub(crate) use bill::{Bill, Charge, charge};
pub(crate) use energy::{Millijoules, Power, three_digits};
pub(crate) use profile::{AlgorithmTimes, CycleCounter, DeviceProfile, Machine, Operation, OperationTime, parts};
