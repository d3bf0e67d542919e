//! Every oracle, on modules where it must stay silent and modules where it must fire.

mod encoding;
