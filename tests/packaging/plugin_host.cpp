// Throws if a check fails.
void check_sales();

int main() { check_sales(); }
