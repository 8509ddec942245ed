millrace_program(wordcount wordcount/wordcount.cpp)
