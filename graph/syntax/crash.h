// A crash_mark is the empty file to create if the thread crashes, and its folder.
typedef struct {
	char *folder, *file;
} crash_mark;

void watch_crashes(void);
void set_crash_mark(const crash_mark *mark);
