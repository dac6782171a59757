//! The binary and the library as users run them. They are one program, since each further one is linked anew.

#[path = "../common/mod.rs"]
mod common;

mod advice;
mod analyze;
mod chains;
mod connection;
mod devices;
mod eap;
mod files;
mod fixes;
mod fleet;
mod frames;
mod hard_files;
mod lab;
mod layers;
mod learn;
mod library;
mod logs;
mod lwip;
mod manual;
mod migration;
mod mutual;
mod pages;
mod programs;
mod published;
mod quic;
mod replay;
mod replay_edited;
mod replay_field;
mod replay_kernel;
mod replay_properties;
mod rollout;
mod same_answer;
mod screen;
mod server;
mod snapshot;
mod sweep;
mod tls12;
mod trust;
mod workflow;
