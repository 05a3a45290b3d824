/* linked_list.h: lists that an item can leave without a search. An item has the fields `next` and
 * `link`, the address of the pointer that points to it. The arguments are evaluated repeatedly. */
#ifndef CORE_LINKED_LIST_H
#define CORE_LINKED_LIST_H

/* `place` is the address of a list's head, or of an item's `next`. */
#define LINKED_LIST_ADD(place, item)                                                               \
    do {                                                                                           \
        (item)->link = (place);                                                                    \
        (item)->next = *(item)->link;                                                              \
        if ((item)->next)                                                                          \
            (item)->next->link = &(item)->next;                                                    \
        *(item)->link = (item);                                                                    \
    } while (0)

#define LINKED_LIST_REMOVE(item)                                                                   \
    do {                                                                                           \
        *(item)->link = (item)->next;                                                              \
        if ((item)->next)                                                                          \
            (item)->next->link = (item)->link;                                                     \
    } while (0)

#endif
