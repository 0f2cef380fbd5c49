//! `vpodctl`.
