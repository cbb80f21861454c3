//! Internal to jitlab: PHP values, their heap and their collector.
