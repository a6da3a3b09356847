"""The door process, which owns the wires, the clock and every write. Each of these has a thread:

lock_controller   the lock and its contacts; it is the main thread, and waits for nothing else
visit_runner      one visit after another
keypads           fobs, codes and PINs, a thread for each device
mode_scheduler    hold-open, lockdown and the clock, once a second
presence          watches a camera for a palm
event_writer      the events that nobody may wait for, and retention

So do the worker's supervisor, each sensor, and each client of the socket.
"""
