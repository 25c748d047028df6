/* Planted bugs. A comment on the faulty line gives the name of the function that has it. */
#include <Python.h>

#define BUG(name) static PyObject *name(PyObject *module, PyObject *argument)
#define METHOD(name) {#name, name, METH_O}

static inline void put(long *slots, long at) {
    slots[at] = -at; /* off_by_one */
}

BUG(off_by_one) {
    long count = PyLong_AsLong(argument), *slots = malloc(count * sizeof *slots);
    for (long at = 0; at <= count; at++) put(slots, at);
    PyObject *first = PyLong_FromLong(slots[0]);
    free(slots);
    return first;
}

BUG(no_room_for_the_zero) {
    const char *text = "twenty-one characters";
    char *copy = PyMem_Malloc(strlen(text));
    strcpy(copy, text); /* no_room_for_the_zero */
    PyObject *result = PyBytes_FromStringAndSize(copy, 5);
    PyMem_Free(copy);
    return result;
}

BUG(negative_index) {
    long *counts = calloc(12, sizeof *counts);
    counts[PyLong_AsLong(argument) - 9] += 4096; /* negative_index */
    PyObject *first = PyLong_FromLong(counts[0]);
    free(counts);
    return first;
}

BUG(read_before_the_start) {
    long *values = calloc(12, sizeof *values);
    long before = values[PyLong_AsLong(argument) - 10]; /* read_before_the_start */
    free(values);
    return PyLong_FromLong(before);
}

BUG(stale_after_realloc) {
    volatile long *old = malloc(64);
    void *grown = realloc((void *)old, 1 << 16);
    old[0] = 0x4141414141; /* stale_after_realloc */
    free(grown);
    Py_RETURN_NONE;
}

BUG(freed_twice) {
    char *volatile block = malloc(4000);
    free(block);
    PyObject *between = PyBytes_FromStringAndSize(NULL, 3960);
    free(block); /* freed_twice */
    return between;
}

BUG(past_a_bytes_object) {
    PyObject *result = PyBytes_FromStringAndSize(NULL, 15);
    memset(PyBytes_AS_STRING(result), 'x', 16 + PyLong_AsLong(argument)); /* past_a_bytes_object */
    return result;
}

BUG(dropped_reference) {
    PyObject *text = PyUnicode_FromFormat("item %ld", PyLong_AsLong(argument));
    Py_DECREF(text);
    return PyLong_FromSsize_t(((volatile PyASCIIObject *)text)->length); /* dropped_reference */
}

BUG(healthy) {
    char *block = calloc(PyLong_AsLong(argument) + 5, 1), *grown = realloc(block, 5000);
    PyObject *result = PyBytes_FromStringAndSize(grown, 13);
    free(grown);
    return result;
}

static PyMethodDef methods[] = {
    METHOD(off_by_one), METHOD(no_room_for_the_zero), METHOD(negative_index),
    METHOD(read_before_the_start), METHOD(stale_after_realloc), METHOD(freed_twice),
    METHOD(past_a_bytes_object), METHOD(dropped_reference), METHOD(healthy), {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "in_c", NULL, -1, methods};

PyMODINIT_FUNC PyInit_in_c(void) { return PyModule_Create(&definition); }
