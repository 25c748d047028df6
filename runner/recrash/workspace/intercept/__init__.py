"""Stops chosen system calls of an attempt's processes, and decides how each goes on.

seccomp      the filter that stops them, and the kernel's messages
call         one stopped call, with what its arguments point to
interceptor  the thread that answers
file_calls   what each call on files does, and to which path
restart      keeps a signal from failing a call only because it was stopped
programs     which programs a command starts, to find a test runner behind a wrapper
servers      which servers a process may reach, and which it did
listeners    which sockets listen on this machine
"""
