// Planted bugs. A comment on the faulty line gives the name of the function that has it.
#include <Python.h>

#include <string>
#include <thread>
#include <vector>

static PyObject *moved_by_push_back(PyObject *, PyObject *count) {
    std::vector<long> values(4);
    long *first = &values[0];
    for (long n = PyLong_AsLong(count); n; n--) values.push_back(n);
    *first = 1L << 40; /* moved_by_push_back */
    return PyLong_FromLong(values[0]);
}

static PyObject *overrun_in_a_thread(PyObject *, PyObject *count) {
    long length = PyLong_AsLong(count);
    std::vector<double> sums(length);
    std::thread worker([&] {
        for (long n = 0; n < length + 2; n++) sums[n] = n; /* overrun_in_a_thread */
    });
    worker.join();
    return PyFloat_FromDouble(sums[0]);
}

static PyMethodDef methods[] = {
    {"moved_by_push_back", moved_by_push_back, METH_O},
    {"overrun_in_a_thread", overrun_in_a_thread, METH_O},
    {},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "in_cpp", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_in_cpp() { return PyModule_Create(&definition); }
