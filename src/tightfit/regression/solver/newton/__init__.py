"""Newton methods for the losses other than the squared one."""
