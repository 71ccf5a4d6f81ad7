"""The Gymnasium and dm_control adapters, and two small discrete tasks."""
