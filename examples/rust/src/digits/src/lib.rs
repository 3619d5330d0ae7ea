use pyo3::prelude::*;

#[pyfunction]
fn digit_sum(number: u64) -> u32 {
    number.to_string().chars().filter_map(|digit| digit.to_digit(10)).sum()
}

#[pymodule]
fn digits(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("ARCH", std::env::consts::ARCH)?;
    module.add_function(wrap_pyfunction!(digit_sum, module)?)
}
