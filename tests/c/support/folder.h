/* folder.h: for tests that work in a temporary folder. */
#ifndef SUPPORT_FOLDER_H
#define SUPPORT_FOLDER_H

/* Removes it with all that it holds, and follows no link. 0 on success. */
int folder_leave_and_remove(const char *path);

#endif
