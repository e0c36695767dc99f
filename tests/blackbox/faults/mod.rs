//! The rules, under faults and kills.
