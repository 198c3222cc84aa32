#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "crash.h"

static pthread_key_t current;
static struct sigaction before[NSIG];

// on_crash leaves the mark of the thread that crashed, and then lets Go end the process.
static void on_crash(int number, siginfo_t *info, void *context) {
	const crash_mark *mark = pthread_getspecific(current);
	if (mark != NULL) {
		mkdir(mark->folder, 0700);
		close(open(mark->file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
	}
	before[number].sa_sigaction(number, info, context);
}

void watch_crashes(void) {
	static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};
	pthread_key_create(&current, NULL);
	for (unsigned i = 0; i < sizeof fatal / sizeof *fatal; i++) {
		// Go's flags and mask stay, as its handler needs its own stack.
		if (sigaction(fatal[i], NULL, &before[fatal[i]]) == 0 && before[fatal[i]].sa_flags & SA_SIGINFO) {
			struct sigaction ours = before[fatal[i]];
			ours.sa_sigaction = on_crash;
			sigaction(fatal[i], &ours, NULL);
		}
	}
}

void set_crash_mark(const crash_mark *mark) { pthread_setspecific(current, mark); }
