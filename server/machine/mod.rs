//! A pod's files and processes on the real machine.
