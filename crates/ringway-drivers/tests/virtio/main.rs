//! The virtio driver, on a scripted PCI device and on vhost-user back ends.

mod arbitrary;
mod control;
mod device;
mod faults;
mod frames;
mod life_cycle;
mod queues;
mod rig;
mod vhost;
