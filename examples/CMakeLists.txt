foreach(example wordcount windowed_wordcount leaderboard sessions)
  millrace_program(${example} ${example}/${example}.cpp)
endforeach()
